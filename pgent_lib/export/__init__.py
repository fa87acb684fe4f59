"""Tables and GIS files for other programs."""

TABLE_SUFFIXES = (".csv", ".parquet", ".geojson", ".gpkg")
