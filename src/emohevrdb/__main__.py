from emohevrdb.cli import main

main()
