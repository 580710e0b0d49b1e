#!/bin/bash
# Makes the root folder of a test board: make-root.sh SUITE FOLDER MIRROR
# Trixie's also boots, with a virtual camera and a virtual I2C chip.
set -euo pipefail
suite=$1 root=$2 mirror=$3 rig=$(dirname "$0")

# python3-venv, python3-numpy and cron are left for install.sh where that is possible.
packages=ca-certificates,openssh-server,python3,sqlite3,strace,sudo,systemd,tmux
if [[ $suite == bookworm ]]; then
    packages+=,prometheus,prometheus-node-exporter,python3-apt
else
    packages+=,dbus,kmod,linux-image-amd64,systemd-sysv,udev
    packages+=,libarchive13t64,libcamera-ipa,python3-libcamera,python3-numpy,python3-prctl
    packages+=,gcc,linux-headers-amd64,linux-source,make,python3-dev,python3-pip,python3-smbus2
fi
mmdebstrap --quiet --variant=apt --aptopt='APT::Sandbox::User "root"' \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
    --include="$packages" "$suite" "$root" "$mirror"

inside() { chroot "$root" "$@"; }
for user in alice bob; do inside useradd --create-home --shell /bin/bash --password '*' $user; done
echo 'alice ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/alice"
echo '127.0.0.1 localhost board' >"$root/etc/hosts"
echo board >"$root/etc/hostname"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
[[ $suite == trixie ]] || exit 0

# Debian builds neither the virtual camera nor hwmon's ina2xx for amd64.
kernel=$(ls "$root/usr/lib/modules")
mkdir -p "$root/modules" "$root/usr/lib/modules/$kernel/updates"
xz -dT0 <"$(echo "$root"/usr/src/linux-source-*.tar.xz)" | tar -xC "$root/modules" \
    --transform 's|.*/||' --wildcards '*/test-drivers/vimc/*' '*/drivers/hwmon/ina2xx.c'
echo 'obj-m += ina2xx.o' >>"$root/modules/Makefile"
inside make -sC "/usr/lib/modules/$kernel/build" M=/modules CONFIG_VIDEO_VIMC=m modules
cp "$root"/modules/*.ko "$root/usr/lib/modules/$kernel/updates"
inside depmod "$kernel"
rm -r "$root/modules" "$root"/usr/src/linux-*

cp -r --no-preserve=mode "$rig"/guest/. "$root"
inside systemctl --quiet enable systemd-networkd ina219
inside systemctl --quiet mask getty.target apt-daily.timer apt-daily-upgrade.timer \
    dpkg-db-backup.timer fstrim.timer
