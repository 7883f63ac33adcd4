"""The printed tables and the plot of adjusted means."""
