"""Find people in one 16-bit depth image, with no ROS.

python without_ros.py depth.png 575.8,575.8,314.5,235.5
"""

import sys

import cv2

from kinect_rf import Camera, Detector

depth_mm = cv2.imread(sys.argv[1], cv2.IMREAD_UNCHANGED)
result = Detector().detect(depth_mm, Camera.parse(sys.argv[2]))
for person_number, person in enumerate(result.everyone, 1):
    for name, part in person.parts():
        print(person_number, name, part.box, [round(metres, 2) for metres in part.xyz])
    for name, joint in person.joints.items():
        print(
            person_number, "joint", name, [round(metres, 2) for metres in joint.xyz], joint.visible
        )
