"""The sink worker: it delivers results and events to where the settings say."""
