from osa.cli import main

raise SystemExit(main())
