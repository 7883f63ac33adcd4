"""Tables rendered as text, HTML and plots."""
