site_name: pycit
site_description: Conditional independence tests

theme:
  name: mkdocs
  highlightjs: false

nav:
  - Getting started: index.md
  - Guide:
      - Choosing a test: choosing.md
      - Simulating size and power: simulation.md
      - The methods: methods.md
      - Any dependence: omnibus.md
      - Clusters, time and weights: designs.md
      - Outcomes and effects: effects.md
      - Inputs: inputs.md
      - Results: results.md
      - Analyses: analyses.md
      - Causal graphs: graphs.md
      - Cores and Dask: parallel.md
      - The command line: command-line.md
      - Coming from R: from-r.md
      - Other pipelines: pipelines.md
  - Worked examples: examples.md
  - Evidence:
      - Validity: validity.md
      - Performance: performance.md
      - Limits: limits.md
      - The papers: papers.md
      - Their theory: theory.md
  - Reference: reference.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: |
  hooks.py
  __pycache__/

hooks:
  - docs/hooks.py

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false # entries such as "x, y, z" share one description, and some need none
            docstring_section_style: list
            filters:
              - "!^_"
              # Inspection gives a field's default, or an imported ufunc, the docstring of its type.
              - "!^(df|mean|notes|prob|probs|pvalue_factor|scale|takes_labels|ndtri?|Seed)$"
            force_inspection: true # the tests' Parameters sections are built at import time
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
