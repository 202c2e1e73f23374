"""Makes the tree that the workspace benchmark saves. Arguments: the folder, the number of files, their bytes in all.

A hundred files to a folder. A quarter of the bytes are in one file of each 5,000, and are random. The other files are
of up to twice the mean size: three in four are text that zstd shrinks about 2.5 times, and the rest are random.
"""

import os
import random
import sys


def main() -> None:
    top, count, total = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfwypvbg_", k=chance.randint(2, 10))) for _ in range(5000)]
    # Far longer than zstd's window, so that files do not repeat their neighbours.
    text = " ".join(chance.choices(words, [1 / rank for rank in range(1, 5001)], k=3_000_000)).encode()
    large = range(0, count, 5000)
    mean = total * 3 // 4 // count
    for number in range(count):
        folder = f"{top}/{number // 10_000}/{number // 100 % 100}"
        if number % 100 == 0:
            os.makedirs(folder)
        size = total // 4 // len(large) if number in large else chance.randint(0, 2 * mean)
        if number % 4 == 0:
            content = chance.randbytes(size)
        else:
            start = chance.randrange(len(text) - size)
            content = text[start:start + size]
        with open(f"{folder}/{number}", "wb") as file:
            file.write(content)


if __name__ == "__main__":
    main()
