# SPDX-License-Identifier: GPL-2.0-or-later
"""A cache entry is made once, and is whole or absent."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from support import BuilderTest

from builder import cache


class Cache(BuilderTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, DOMPROF_CACHE=str(self.folder / "cache")))

    def test_work_of_a_killed_builder_is_discarded(self):
        def die(folder, _log):
            (folder / "half").touch()
            os._exit(0)

        if (child := os.fork()) == 0:
            cache.entry("kind", "name", die)
        os.waitpid(child, 0)
        folder = cache.entry("kind", "name", lambda folder, _log: (folder / "whole").touch())
        self.assertEqual(os.listdir(folder), ["whole"])

    def test_second_builder_waits_for_the_first(self):
        someone_waits = threading.Event()
        self.enterContext(mock.patch.object(cache, "say", lambda _message: someone_waits.set()))
        produce = mock.Mock(side_effect=lambda _folder, _log: someone_waits.wait(timeout=60))
        with ThreadPoolExecutor(2) as pool:
            folders = set(pool.map(lambda _: cache.entry("kind", "name", produce), range(2)))
        self.assertEqual((len(folders), produce.call_count), (1, 1))
