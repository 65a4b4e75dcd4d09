# clinie with every optional part, word2vec included. In a clone: micromamba env create -f environment.yml
# PyPI has no build of gensim for Python 3.14, and conda-forge has.
name: clinie
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - gensim>=4.4
  - pip
  - pip:
      - .[dask,encoder,networks,published,transformers]
