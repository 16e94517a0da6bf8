"""Files of settings, in YAML, JSON, TOML or INI."""
