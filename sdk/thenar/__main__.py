from thenar.cli import main

raise SystemExit(main())
