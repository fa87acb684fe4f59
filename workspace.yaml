load_from:
  - python_module:
      module_name: pgent_assets.definitions
      location_name: pgent
