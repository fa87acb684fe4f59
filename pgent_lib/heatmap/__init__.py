"""Private heatmaps: the collector's noisy index and the recipient's map."""
