import sys

from pumice._cli import main

sys.exit(main())
