"""How an answer is checked. Each lesson's own checks are in its folder, under `lessons/`."""
