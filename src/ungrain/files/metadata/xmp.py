"""XMP packets. They are edited as text, so that everything else in them stays byte for byte, well-formed or not."""

import re

NAMESPACE = b"urn:ungrain:record:1"
_RDF = b"http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NOTE = b"http://ns.adobe.com/xmp/note/"
_EMPTY = (
    b'<?xpacket begin="\xef\xbb\xbf" id="W5M0MpCehiHzreSzNTczkc9d"?>\n<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="' + _RDF + b'"></rdf:RDF></x:xmpmeta>\n<?xpacket end="w"?>'
)
_NAME = rb"[\w.-]+"
_END = re.compile(rb"</(?:%s:)?RDF\s*>" % _NAME)
# Properties that announce a gain map, depth map or video stored after a JPEG.
_ATTACHMENTS = {
    b"http://ns.adobe.com/hdr-gain-map/1.0/": _NAME,
    b"http://ns.apple.com/HDRGainMap/1.0/": _NAME,
    b"http://ns.google.com/photos/1.0/container/": b"Directory",
    b"http://ns.google.com/photos/1.0/camera/": rb"(?:MotionPhoto|MicroVideo)\w*",
}
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
# XML has no way to hold these characters, so a record spells them \uXXXX.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|\\(?=u[0-9a-f]{4})")


def clean(packet: bytes) -> bytes:
    """A packet as read from a file: in UTF-8, less its thumbnails."""
    for encoding in ("utf-16-be", "utf-16-le"):
        if packet.startswith(("<".encode(encoding), "\ufeff".encode(encoding))):
            packet = packet.decode(encoding, "replace").removeprefix("\ufeff").encode()
    packet = re.sub(rb"<(%s:RDF)\b([^<>]*)/>" % _NAME, rb"<\1\2></\1>", packet.rstrip(b"\0"))
    return without(packet, b"http://ns.adobe.com/xap/1.0/", b"Thumbnails")


def is_packet(packet: bytes) -> bool:
    return _END.search(packet) is not None


def with_record(packet: bytes, record: dict[str, str]) -> bytes:
    """The packet with `record`, whose keys must be XML names, in place of any earlier one."""
    packet = without(packet, NAMESPACE, _NAME)
    packet = re.sub(rb"<rdf:Description [^<>]*%s[^<>]*(?<=#\")>\s*</rdf:Description>" % NAMESPACE, b"", packet)
    values = {key.encode(): _escape(value) for key, value in record.items()}
    return _with_properties(packet, b"ungrain", NAMESPACE, values) if record else packet


def record_of(packet: bytes) -> dict[str, str] | None:
    """Finds the record as elements or attributes, since editors rewrite one as the other."""
    record = {}
    for pattern in _patterns(packet, NAMESPACE, _NAME):
        for match in pattern.finditer(packet):
            record[match["name"].decode()] = _unescape(match["value"] or b"")
    return record or None


def with_orientation(packet: bytes, orientation: int) -> bytes:
    """Bring XMP's copy of the orientation, if it has one, into line."""
    return re.sub(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)\d""", rb"\g<1>%d" % orientation, packet)


def without_attachments(packet: bytes) -> bytes:
    for namespace, name in _ATTACHMENTS.items():
        packet = without(packet, namespace, name)
    return packet


def without_padding(packet: bytes) -> bytes:
    return re.sub(rb"(?<=>)\s+(?=<\?xpacket end)", b"\n", packet)


def merge(packet: bytes, extension: bytes) -> bytes:
    """One packet from a JPEG's main and extended ones."""
    start, end = re.search(rb"<%s:RDF\b([^<>]*)>" % _NAME, extension), _END.search(extension)
    if not (start and end):
        return packet
    packet = _insert(without(packet, _NOTE, b"HasExtendedXMP"), extension[start.end() : end.start()])
    # The extension may declare its prefixes on the outer elements, which are left behind.
    for prefix, declaration in re.findall(rb"""(?=xmlns:(%s))(\S+\s*=\s*["'][^"']*["'])""" % _NAME, start[1]):
        pattern = rb"(<%s:RDF\b)(?![^<>]*xmlns:%s\s*=)" % (_NAME, re.escape(prefix))
        packet = re.sub(pattern, rb"\1 " + declaration.replace(b"\\", rb"\\"), packet, count=1)
    return packet


def split(packet: bytes) -> tuple[bytes, bytes]:
    """A main packet with only ungrain's record, and an extension with all the rest."""
    return with_record(b"", record_of(packet) or {}), re.sub(rb"<\?xpacket[^>]*>", b"", with_record(packet, {})).strip()


def pointing_to(packet: bytes, digest: bytes) -> bytes:
    """The packet, naming the extension that has this digest."""
    packet = without(packet, _NOTE, b"HasExtendedXMP")
    return _with_properties(packet, b"xmpNote", _NOTE, {b"HasExtendedXMP": digest})


def _patterns(packet: bytes, namespace: bytes, name: bytes) -> list[re.Pattern[bytes]]:
    """What matches a property, as an element and as an attribute, under each prefix that its namespace has."""
    if namespace not in packet:
        return []
    prefixes = set(re.findall(rb"""xmlns:(%s)\s*=\s*["']%s["']""" % (_NAME, re.escape(namespace)), packet))
    forms = (
        rb"<(?P<tag>%s:(?P<name>%s))(?:\s[^<>]*?)?(?:/>|(?<!/)>(?P<value>.*?)</(?P=tag)\s*>)",
        rb"""\s%s:(?P<name>%s)\s*=\s*(?P<quote>["'])(?P<value>[^<]*?)(?P=quote)(?=[^<]*>)""",
    )
    return [re.compile(form % (re.escape(prefix), name), re.DOTALL) for prefix in sorted(prefixes) for form in forms]


def without(packet: bytes, namespace: bytes, name: bytes = _NAME) -> bytes:
    for pattern in _patterns(packet, namespace, name):
        packet = pattern.sub(b"", packet)
    return packet


def _with_properties(packet: bytes, prefix: bytes, namespace: bytes, values: dict[bytes, bytes]) -> bytes:
    # All the descriptions of a packet must be about the same thing.
    about = re.search(rb"""\s(?:rdf:)?about\s*=\s*("[^"<]*"|'[^'<]*')""", packet)
    subject = about[1] if about else b'""'
    head = b'<rdf:Description rdf:about=%s xmlns:%s="%s" xmlns:rdf="%s">' % (subject, prefix, namespace, _RDF)
    body = b"".join(b"<%s:%s>%s</%s:%s>" % (prefix, name, value, prefix, name) for name, value in values.items())
    return _insert(packet, head + body + b"</rdf:Description>")


def _insert(packet: bytes, descriptions: bytes) -> bytes:
    packet = packet if is_packet(packet) else _EMPTY
    *_, end = _END.finditer(packet)
    return packet[: end.start()] + descriptions + packet[end.start() :]


def _escape(text: str) -> bytes:
    text = _UNWRITABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return re.sub("[&<>\"'\r\n\t]", lambda match: f"&#{ord(match[0])};", text).encode()


def _unescape(value: bytes) -> str:
    def character(match: re.Match[str]) -> str:
        return _ENTITIES.get(match[1], match[0]) if match[1] else chr(int(match[3], 16 if match[2] else 10))

    text = re.sub(r"&(?:(\w+)|#(x)?([0-9A-Fa-f]+));", character, value.decode(errors="replace"))
    return re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), text)
