# The common parameters of train.launch.py, at their defaults. docs/nodes.md lists them all.
/**/trainer:
  ros__parameters:
    from_scratch: false
    seed: 0
    deploy: false
    classifier: classifier
