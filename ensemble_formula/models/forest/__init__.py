"""R's ranger."""
