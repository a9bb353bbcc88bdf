site_name: steadyfit
site_description: Regression that outliers cannot fool
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: index.md
  - Tutorials:
      - Effects that vary: varying-effects.md
      - Repeated measurements: repeated-measurements.md
  - Choosing a method: choosing.md
  - Coming from R: from-r.md
  - Mathematics:
      - Model, tuning and inference: mathematics.md
      - The default estimator: default-estimator.md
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
