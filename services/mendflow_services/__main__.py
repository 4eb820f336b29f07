import sys

from mendflow_services.cli.main import main

sys.exit(main())
