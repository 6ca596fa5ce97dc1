import sys

from kinect_rf.cli.main import main

sys.exit(main())
