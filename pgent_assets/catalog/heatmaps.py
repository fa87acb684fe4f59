"""Sensor readings and private heatmaps."""

from pgent_assets.catalog.table import Table

TABLES: tuple[Table, ...] = ()
