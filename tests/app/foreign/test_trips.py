"""Files that are restored, copied and archived again."""

import os

import numpy as np
from samples import SHAPE, contents, make
from support import cubelet, field


def test_a_portable_file_gives_its_loss_to_an_npy_file() -> None:
    np.save("run.npy", field(SHAPE))
    np.save("other.npy", field(SHAPE) + 5)
    cubelet("compress run.npy --abs 0.1 --portable -o packed.h5")
    cubelet("decompress packed.h5 -o back.npy")
    cubelet("compare --strict run.npy back.npy")
    cubelet("compare other.npy back.npy", status=1)


def test_a_mirror_copies_the_loss_of_a_restored_file() -> None:
    os.mkdir("runs")
    make("run.mrc")
    cubelet("compress run.mrc --abs 0.1 -o packed.h5")
    cubelet("decompress packed.h5 -o runs/back.mrc")
    loss = os.getxattr("runs/back.mrc", "user.cubelet.loss")
    cubelet("compress -r runs -o packed/ --abs 0.1 --mirror --remove")
    cubelet("decompress -r packed -o back/ --mirror")
    assert os.getxattr("back/back.mrc", "user.cubelet.loss") == loss


def test_a_default_name_is_restored_into_a_folder_without_its_mark() -> None:
    os.mkdir("runs")
    make("runs/scan.mrc")
    cubelet("compress runs/scan.mrc --lossless")
    cubelet("decompress runs/scan.mrc.cbl.h5 -o alone/")
    assert contents("alone/scan.mrc") == contents("runs/scan.mrc")
    cubelet("compress -r runs -o packed/ --lossless --mirror")
    cubelet("decompress -r packed -o back/ --mirror")
    assert sorted(os.listdir("back")) == sorted(os.listdir("runs"))
