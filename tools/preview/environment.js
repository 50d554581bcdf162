// Globals that Grafana's server would have put in the page. Its packages read them as they load.
window.process = { env: {} };
window.__grafana_public_path__ = 'public/';
window.grafanaBootData = { user: {}, navTree: [], settings: { featureToggles: {} } };
