from resqd.cli import main

main()
