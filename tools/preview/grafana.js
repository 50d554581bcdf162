// Scenes is CommonJS. Importing the other packages as modules would load a second copy of each of their singletons.
import './environment.js';

export const data = require('@grafana/data');
export const runtime = require('@grafana/runtime');
export const ui = require('@grafana/ui');
export const unstable = require('@grafana/ui/unstable');
export const scenes = require('@grafana/scenes');

export const theme = data.createTheme({ colors: { mode: 'dark' } });
runtime.config.theme2 = theme;
