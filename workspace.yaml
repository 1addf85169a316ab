load_from:
  - python_module: fraud_assets.definitions
