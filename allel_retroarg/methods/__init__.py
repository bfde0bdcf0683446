"""The scores that a scan can use, behind one protocol."""
