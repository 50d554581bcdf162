"""Every metric, declared once beside the code that fills it."""
