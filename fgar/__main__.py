from fgar.cli import main

main()
