# The common parameters of detect.launch.py, at their defaults. docs/nodes.md lists them all.
# Copy this file, edit it, and launch with params_file:=<your copy>.
/**/driver:
  ros__parameters:
    source: kinect
    device_index: 0
    registered: false
    video: none
    led: green
    frame_skip: 0
    base_frame: kinect_link
    depth_frame: kinect_depth_optical_frame
    calibration: ""
    rate: 1.0
    loop: false

/**/classifier:
  ros__parameters:
    model: ""
    gestures: ""
    head_threshold: 0.6
    hand_threshold: 0.05
    min_range_m: 0.3
    max_range_m: 6.0
    max_people: 12
    mirrored: false
    rotation: 0
    target_frame: ""
    publish_tf: false
    publish_hri: false
