"""Writes the Fast DDS profile that keeps a process on its machine, around the user's own profile."""

import ipaddress
import os
import socket
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import psutil

from shallowstream_ros.errors import InvalidError

FILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
"""Fast DDS 3 reads the first, and Fast DDS 2 the second."""

_DEFAULT_FILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")

# There is no multicast: a socket in a group hears other computers as soon as any local program joins that
# group. Instead it announces itself to all 120 ports of its domain on loopback, twice a second, so that a
# program with ROS's defaults finds it soon after starting. The short lease lets a client wait out a
# node that was killed, whose name stays in the graph for that long.
_CLOSED = """
<profiles>
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shallowstream_shm</transport_id>
      <type>SHM</type>
      <segment_size>{segment_size}</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>shallowstream_udp</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>120</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="shallowstream" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shallowstream_shm</transport_id>
        <transport_id>shallowstream_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <metatrafficUnicastLocatorList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
        <discovery_config>
          <leaseDuration><sec>10</sec></leaseDuration>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
"""
_SEGMENT_SIZE = 512 * 1024  # Fast DDS's own default

_KEPT = ("port", "propertiesPolicy", "allocation", "sendSocketBufferSize", "listenSocketBufferSize")
"""The parts of the user's participant that do not say where it can be reached."""


def closed_profile() -> str:
    """Return the user's profile, with transports and discovery that stay on this machine."""
    theirs = _users_profiles()
    sizes = [
        int(size.text) for size in theirs.iter("segment_size") if size.text and size.text.strip().isdigit()
    ]
    profiles = ElementTree.fromstring(_CLOSED.format(segment_size=max(sizes, default=_SEGMENT_SIZE)))
    for element in theirs:
        if element.tag not in ("participant", "transport_descriptors"):
            profiles.append(element)
    if defaults := theirs.findall("participant[@is_default_profile='true']/rtps"):
        _adopt(defaults[-1], profiles.findall("participant/rtps")[0])
    return ElementTree.tostring(profiles, encoding="unicode")


def over_loopback(server: str) -> str:
    """Return the address on loopback of a discovery server's host, which must be this machine."""
    own = {item.address for items in psutil.net_if_addrs().values() for item in items}
    try:
        address = socket.gethostbyname(server)
    except (OSError, UnicodeError):
        raise InvalidError(f"the discovery server {server!r} has no IPv4 address") from None
    if address not in own and not ipaddress.ip_address(address).is_loopback:
        raise InvalidError(f"the discovery server {server} is on another computer")
    return "127.0.0.1"


def _adopt(theirs: Element, ours: Element) -> None:
    ours.extend(element for element in theirs if element.tag in _KEPT)
    discovery = theirs.find("builtin/discovery_config")
    if discovery is None or "CLIENT" not in discovery.findtext("discoveryProtocol", ""):
        return
    # The machine's other programs meet only through this server, so it takes the place of the announcements.
    if discovery.find(".//tcpv4") is not None or discovery.find(".//udpv6") is not None:
        raise InvalidError("the Fast DDS profile reaches its discovery server by other means than UDPv4")
    for address in discovery.iter("address"):
        address.text = over_loopback((address.text or "").strip())
    builtin = ours.findall("builtin")[0]
    builtin.clear()
    builtin.append(discovery)


def _users_profiles() -> Element:
    """Gather what the files that Fast DDS would read hold, in the order in which it reads them."""
    files = [Path(os.environ[name]) for name in FILE_VARIABLES if os.environ.get(name)][:1]
    if not os.environ.get("SKIP_DEFAULT_XML_FILE", "").startswith("1"):
        files += [Path(name) for name in _DEFAULT_FILES if Path(name).exists()][:1]
    gathered = Element("profiles")
    for file in dict.fromkeys(file.resolve() for file in files):
        try:
            root = ElementTree.parse(file).getroot()
        except (OSError, ElementTree.ParseError) as error:
            raise InvalidError(f"the Fast DDS profile {file} cannot be read ({error})") from None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]  # Fast DDS knows no XML namespaces
        for profiles in root.iter("profiles"):
            gathered.extend(profiles)
    return gathered
