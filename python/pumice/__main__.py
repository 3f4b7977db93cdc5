import sys

from pumice._commands.cli import main

sys.exit(main())
