from ungrain.cli import main

raise SystemExit(main())
