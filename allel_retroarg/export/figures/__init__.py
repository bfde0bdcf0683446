"""Pictures of scans, genealogies and power studies. Importing any module here loads matplotlib."""
