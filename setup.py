from glob import glob

from setuptools import find_packages, setup

setup(
    name="kinect_rf",
    version="0.4.0",
    description="Finds people's heads and hands in depth images with random forests.",
    license="Apache-2.0",
    packages=find_packages(include=["kinect_rf", "kinect_rf.*"]),
    package_data={"kinect_rf": ["py.typed", "data/*", "data/*/*", "web/static/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/kinect_rf"]),
        ("share/kinect_rf", ["package.xml"]),
        ("share/kinect_rf/launch", glob("launch/*.launch.py")),
        ("share/kinect_rf/config", glob("config/*")),
    ],
    python_requires=">=3.12",
    install_requires=[
        "flask>=3",
        "jinja2",
        "joblib>=1.4",
        "llvmlite>=0.44",
        "lz4",
        "numba>=0.61,<0.69",  # forest/kernel.py and jit.py use its internals
        "numpy>=1.26",
        "opencv-python-headless>=4.6",
        "pyyaml",
        "rosbags>=0.11.9",
        "scikit-learn>=1.4",
        "scipy",
        "tqdm",
        "zstandard",
    ],
    extras_require={"dask": ["distributed"], "kinect": ["freenect"], "test": ["pytest"]},
    entry_points={
        "console_scripts": [
            "classifier_node = kinect_rf.nodes.main:run_classifier",
            "driver_node = kinect_rf.nodes.main:run_driver",
            "trainer_node = kinect_rf.nodes.main:run_trainer",
            "kinect-rf = kinect_rf.cli.main:main",
        ]
    },
    zip_safe=False,
)
