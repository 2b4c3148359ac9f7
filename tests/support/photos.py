"""Image files for tests."""

import random

from PIL import Image


def picture(seed, size=(500, 375)):
    noise = random.Random(seed).randbytes(size[0] * size[1] * 3 // 16)
    return Image.frombytes("RGB", (size[0] // 4, size[1] // 4), noise).resize(size, Image.BICUBIC)


def write_photos(folder, count=48):
    for number in range(count):
        path = folder / f"class{number % 4}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(path, quality=90)
    return folder
