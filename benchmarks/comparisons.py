"""Which readers are timed side by side, and which of their ratios the manual shows."""

from dataclasses import dataclass, field

LOADER, STOCK, MULTIMODAL = "`.loader()`", "Stock `DataLoader`", "`.loader()`, multimodal"
TFDS, HUGGING_FACE = "`tfds.load`", "`load_dataset` and `with_decoder`"
TORCHVISION, TF_DATA, IMAGEFOLDER = "torchvision", "tf.data", "`imagefolder`"
TF_TUNED = "tf.data, autotuner off"
DECODE_LIMIT, COPY_LIMIT = "Decode limit", "Copy limit"
FFCV_RAW, FFCV_JPEG = "FFCV raw", "FFCV JPEG"
CHANNELS_LAST = "`.loader()`, channels last"
CACHED, MIRRORED = "`.loader()`, warm cache", "`.loader()`, `MirrorFlip`"
IN_MEMORY, TF_MAPPED = '`cache_device="cpu"`', "`map_tf_dataset`"
ALBUMENTATIONS, SPDL, TENSORS = "Albumentations", "SPDL", "`TensorDataset`"
BEST_PEER = "the fastest of the peers"


_AUGMENTING_PEERS = {
    ALBUMENTATIONS: "with_albumentations.in_data_loader",
    SPDL: "with_albumentations.in_spdl",
    TORCHVISION: "with_torchvision.model_ready",
}


@dataclass(frozen=True)
class Comparison:
    title: str
    library: dict[str, str]
    peers: dict[str, str]
    clips: bool = True
    split: str = "train"
    pause: float = 0  # seconds before each turn
    has_step: bool = False  # whether a stand-in for a training step takes each batch
    options: dict[str, int] = field(default_factory=dict)  # of `Work`


_MODEL_READY_READERS = {
    LOADER: "pytorch.model_ready",
    IN_MEMORY: "pytorch.model_ready_in_memory",
    CACHED: "pytorch.model_ready_cached",
    HUGGING_FACE: "hugging_face.model_ready",
    TF_MAPPED: "tf.augmented_pairs",
}


def _model_ready(clips: bool, *readers: str, **options: int) -> Comparison:
    title = f"Clips of {options['frame_count']}" if "frame_count" in options else "Clips"
    title = f"{title if clips else 'Stills'} at {options.get('size', 224)}"
    if "samples_per_batch" in options:
        title += f", {options['samples_per_batch']} a batch"
    peers = dict(_AUGMENTING_PEERS)
    if not readers:  # it is the slowest wherever it takes part
        del peers[TORCHVISION]
    return Comparison(
        f"{title}, augmented and normalised",
        {name: _MODEL_READY_READERS[name] for name in (LOADER, *readers)},
        peers,
        clips,
        "test" if clips else "train",
        options=options,
    )


def _uncached(clips: bool) -> Comparison:
    return Comparison(
        f"{'Clips' if clips else 'Stills'}, no cache",
        {
            LOADER: "pytorch.loader",
            CHANNELS_LAST: "pytorch.channels_last",
            MIRRORED: "pytorch.mirrored",
            MULTIMODAL: "pytorch.multimodal",
            STOCK: "pytorch.stock",
            HUGGING_FACE: "hugging_face.with_batch_decoder",
        },
        {
            DECODE_LIMIT: "limits.decode",
            FFCV_JPEG: "with_ffcv.jpeg",
            TF_DATA: "tf.files",
            TF_TUNED: "tf.files_without_autotuner",
            TORCHVISION: "with_torchvision.plain",
            IMAGEFOLDER: "hugging_face.imagefolder",
        },
        clips,
    )


def _tfds(clips: bool) -> Comparison:
    return Comparison(
        f"{'Clips' if clips else 'Stills'}, TFDS",
        {TFDS: "tf.load", f"{TFDS}, then `.batch()`": "tf.load_batched_later"},
        {TF_DATA: "tf.files", TF_TUNED: "tf.files_without_autotuner"},
        clips,
    )


def _own_fields(clips: bool) -> Comparison:
    return Comparison(
        f"{'Clips' if clips else 'Stills'}, augmented and normalised, with fields of the user's",
        {"`with_field`": "pytorch.model_ready_with_fields"},
        {LOADER: "pytorch.model_ready"},
        clips,
        "test",
    )


def _tf_transform(clips: bool) -> Comparison:
    return Comparison(
        f"{'Clips' if clips else 'Stills'}, augmented and normalised in tf.data",
        {"Batches of pairs": "tf.augmented_pairs"},
        {"Dicts, batched afterwards": "tf.augmented_examples"},
        clips,
        "test",
    )


def _warm(clips: bool) -> Comparison:
    return Comparison(
        f"{'Clips' if clips else 'Stills'}, warm cache",
        {LOADER: "pytorch.cached", CHANNELS_LAST: "pytorch.cached_channels_last"},
        {
            COPY_LIMIT: "limits.copy",
            FFCV_RAW: "with_ffcv.raw",
            TF_TUNED: "tf.files_without_autotuner",
        },
        clips,
        "test" if clips else "train",  # every reader's decoded data must fit in memory at once
    )


def _opening(clips: bool) -> Comparison:
    return Comparison(
        f"Opening {'clips' if clips else 'stills'}",
        {"`load`": "without_pixels.open_split"},
        {"Sorted `pathlib` listing": "without_pixels.pathlib_listing"},
        clips,
    )


_ZIPS = {"Folder": "pytorch.loader", "Zip": "storage.plain_zip", "AES zip": "storage.aes_zip"}
_S3 = {"S3": "storage.s3", "S3, 20 ms a request": "storage.s3_with_latency"}

COMPARISONS = {
    "readme": Comparison(
        "The README's example",
        {LOADER: "pytorch.model_ready_multimodal"},
        _AUGMENTING_PEERS,
        split="test",
        options={"size": 112},
    ),
    "clips-112": _model_ready(True, IN_MEMORY, HUGGING_FACE, TF_MAPPED, size=112),
    "stills-96": _model_ready(False, IN_MEMORY, HUGGING_FACE, TF_MAPPED, size=96),
    "clips-160": _model_ready(True, size=160, frame_count=8),
    "ready-clips": _model_ready(True, CACHED, HUGGING_FACE, TF_MAPPED),
    "ready-stills": _model_ready(False, HUGGING_FACE, TF_MAPPED),
    "clips-64": _model_ready(True, size=64, frame_count=16, samples_per_batch=3),
    "clips-128": _model_ready(True, size=128, samples_per_batch=16),
    "stills-48": _model_ready(False, size=48, samples_per_batch=256),
    "stills-192": _model_ready(False, size=192, samples_per_batch=8),
    "ready-step": Comparison(
        "Clips at 112, augmented and normalised, beside a step",
        {LOADER: "pytorch.model_ready"},
        _AUGMENTING_PEERS,
        split="test",
        has_step=True,
        options={"size": 112},
    ),
    "step": Comparison(
        "Clips, beside a step",
        {LOADER: "pytorch.loader"},
        {TORCHVISION: "with_torchvision.plain"},
        split="test",
        has_step=True,
    ),
    "ready-activations": Comparison(
        "Static activations, flipped and standardised",
        {LOADER: "pytorch.standardized"},
        {TENSORS: "pytorch.tensor_dataset"},
        clips=False,
    ),
    "clips": _uncached(clips=True),
    "stills": _uncached(clips=False),
    "tfds-clips": _tfds(clips=True),
    "tfds-stills": _tfds(clips=False),
    "pairs-clips": _tf_transform(clips=True),
    "pairs-stills": _tf_transform(clips=False),
    "fields-clips": _own_fields(clips=True),
    "fields-stills": _own_fields(clips=False),
    "warm-clips": _warm(clips=True),
    "warm-stills": _warm(clips=False),
    "cold": Comparison(
        "Clips, files to the end of epoch 3",
        {"Cold cache": "pytorch.three_epochs"},
        {FFCV_RAW: "with_ffcv.three_epochs_raw", FFCV_JPEG: "with_ffcv.three_epochs_jpeg"},
        # A virtual machine returns freed memory to its host within half a minute. Until then,
        # the next reader would get the last one's gigabytes cheaply.
        pause=35,
    ),
    "activations": Comparison(
        "All dynamic activations",
        {"From JSON": "without_pixels.from_json", "From CSV": "without_pixels.from_csv"},
        {"`json.load` loop": "without_pixels.json_loop", "pandas": "without_pixels.pandas_groupby"},
    ),
    "open-clips": _opening(clips=True),
    "open-stills": _opening(clips=False),
    "validate": Comparison(
        "Validating every file",
        {"`validate`": "without_pixels.validation"},
        {DECODE_LIMIT: "limits.decode"},
    ),
    "stored-clips": Comparison("Clips by storage", _ZIPS, {}, split="test"),
    "stored-stills": Comparison("Stills by storage", _ZIPS | _S3, {}, clips=False, split="test"),
}

# The manual's table: a comparison, one of the library's readers, and what it is held against.
SUMMARY = [
    ("readme", LOADER, BEST_PEER),
    ("clips-112", LOADER, BEST_PEER),
    ("clips-112", IN_MEMORY, BEST_PEER),
    ("clips-112", HUGGING_FACE, LOADER),
    ("clips-112", TF_MAPPED, LOADER),
    ("ready-step", LOADER, BEST_PEER),
    ("stills-96", LOADER, BEST_PEER),
    ("stills-96", IN_MEMORY, BEST_PEER),
    ("stills-96", HUGGING_FACE, LOADER),
    ("stills-96", TF_MAPPED, LOADER),
    ("clips-160", LOADER, BEST_PEER),
    ("ready-clips", LOADER, BEST_PEER),
    ("ready-clips", CACHED, BEST_PEER),
    ("ready-clips", HUGGING_FACE, LOADER),
    ("ready-clips", TF_MAPPED, LOADER),
    ("ready-stills", LOADER, BEST_PEER),
    ("ready-stills", HUGGING_FACE, LOADER),
    ("ready-stills", TF_MAPPED, LOADER),
    ("clips-64", LOADER, BEST_PEER),
    ("clips-128", LOADER, BEST_PEER),
    ("stills-48", LOADER, BEST_PEER),
    ("stills-192", LOADER, BEST_PEER),
    ("ready-activations", LOADER, TENSORS),
    ("step", LOADER, TORCHVISION),
    ("clips", LOADER, DECODE_LIMIT),
    ("clips", CHANNELS_LAST, DECODE_LIMIT),
    ("clips", STOCK, TORCHVISION),
    ("clips", HUGGING_FACE, IMAGEFOLDER),
    ("stills", LOADER, TORCHVISION),
    ("stills", MIRRORED, LOADER),
    ("tfds-clips", TFDS, TF_TUNED),
    ("tfds-stills", TFDS, TF_TUNED),
    ("warm-clips", CHANNELS_LAST, COPY_LIMIT),
    ("warm-clips", LOADER, COPY_LIMIT),
    ("activations", "From JSON", "`json.load` loop"),
    ("stored-clips", "AES zip", "Folder"),
]
