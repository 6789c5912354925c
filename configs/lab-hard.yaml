# yaml-language-server: $schema=schema.json
# A benchmark, never for training. Published figures depend on every value here.
extends: [lab, worn]
description: "Benchmark: like lab, with a robot and a clamp that differ from their models"
