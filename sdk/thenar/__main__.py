from thenar.frontend.cli import main

raise SystemExit(main())
