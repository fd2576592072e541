from darkdata.cli import main

main()
