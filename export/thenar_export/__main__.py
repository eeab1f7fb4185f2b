from thenar_export.cli import main

raise SystemExit(main())
