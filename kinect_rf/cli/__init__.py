"""The `kinect-rf` command: parse, call, report. A command imports what it needs when it runs."""
