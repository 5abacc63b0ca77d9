"""Denoise a Zarr stack of any size: python dask_array.py noisy.zarr clean.zarr"""

import sys

import dask.array as da

import ungrain

stack = da.from_zarr(sys.argv[1])  # any leading axes, then rows and columns
planes = stack.rechunk({stack.ndim - 2: -1, stack.ndim - 1: -1})  # whole planes, so that there are no seams
planes.map_blocks(ungrain.denoise, channel_axis=None, meta=stack).to_zarr(sys.argv[2])
