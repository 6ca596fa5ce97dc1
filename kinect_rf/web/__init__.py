"""The labelling page: its HTTP server, session state and frame selection."""
