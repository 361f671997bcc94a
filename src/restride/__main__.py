import sys

from restride._cli import main

sys.exit(main())
