site_name: steadyfit
site_description: Regression that outliers cannot fool
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
exclude_docs: tooling/
hooks:
  - docs/tooling/hooks.py
markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:
              # One entry may describe several arguments.
              warn_unknown_params: false
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - Tutorials:
      - Effects that vary: varying-effects.md
      - Effects that bend: smooth-effects.md
      - Repeated measurements: repeated-measurements.md
  - Choosing a method: choosing.md
  - Families, links and weights: families.md
  - Intervals and tests: inference.md
  - Means, effects and contrasts: answers.md
  - Case studies:
      - A trial with a binary outcome: case-studies/trial.md
      - Costs: case-studies/costs.md
      - A rate table: case-studies/rates.md
      - A wide omics problem: case-studies/omics.md
  - Coming from R: from-r.md
  - Mathematics:
      - Model, tuning and inference: mathematics.md
      - The default estimator: default-estimator.md
      - How terms are selected: selection.md
      - How curves are smoothed: smoothing.md
      - The covariance within subjects: covariance.md
  - Reference:
      - Python: reference.md
      - Formulas and data: formulas.md
      - Summaries, plots and saved models: results.md
      - Command line: command-line.md
      - Reading files: files.md
      - scikit-learn: scikit-learn.md
  - Replications:
      - Xiao and Zhu (2021): replications/xiao-zhu.md
      - Fan and Xu (2013): replications/fan-xu.md
      - CD4 and yeast: replications/cohorts.md
  - Benchmarks: benchmarks.md
  - Limits: limits.md
  - Architecture: architecture.md
