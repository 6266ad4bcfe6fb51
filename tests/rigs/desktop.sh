#!/usr/bin/env bash
# Runs a command on a throwaway desktop: an X server, a session bus, a window manager, a tray host
# with its first icon at (16,16), and a notification daemon. Use it inside sandbox.sh, which ends them.
#
#   desktop.sh [--no-tray | --wayland] [--mutter] [--mako | --no-daemon] COMMAND [ARG...]
#
# With --wayland, sway takes the place of the X server, the window manager and the panel. --mutter is
# GNOME's window manager in place of xfwm4, and --mako, on Wayland, takes the place of dunst.
set -euo pipefail

[ -n "${TRUEIDLE_SANDBOX:-}" ] || { echo "desktop.sh: run it inside sandbox.sh" >&2; exit 2; }
log=/tmp/desktop.log

await() {
  for _ in $(seq 1200); do "$@" >/dev/null 2>&1 && return; sleep 0.05; done
  echo "desktop.sh: gave up on: $*" >&2
  tail -n 20 $log >&2
  exit 1
}

owner_of=(dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner)
settings=$HOME/.config/xfce4/xfconf/xfce-perchannel-xml
mkdir -p "$settings" /tmp/services "$HOME/.config/trueidle"
# The tray has been launched here before, so it opens no welcome.
echo '{"version": 1}' >"$HOME/.config/trueidle/window.json"
cat >"$settings/xfce4-panel.xml" <<'XML'
<channel name="xfce4-panel" version="1.0">
  <property name="configver" type="int" value="2"/>
  <property name="panels" type="array">
    <value type="int" value="1"/>
    <property name="panel-1" type="empty">
      <property name="position" type="string" value="p=6;x=0;y=0"/>
      <property name="position-locked" type="bool" value="true"/>
      <property name="length" type="uint" value="100"/>
      <property name="size" type="uint" value="32"/>
      <property name="plugin-ids" type="array"><value type="int" value="1"/></property>
    </property>
  </property>
  <property name="plugins" type="empty">
    <property name="plugin-1" type="string" value="systray"><property name="square-icons" type="bool" value="true"/></property>
  </property>
</channel>
XML
# dunst lays out all that are on screen at each change, which takes it a minute for 70 on a busy machine.
printf '[global]\nnotification_limit = 5\norigin = top-right\noffset = 10x44\nmarkup = full\nfont = Inter 10\nhistory_length = 1000\nstack_duplicates = no\n' >/tmp/dunstrc

# The stock bus would start portals on demand, which slow every GTK start.
cp /usr/share/dbus-1/services/org.xfce.Xfconf.service /tmp/services/
cat >/tmp/bus.conf <<'XML'
<busconfig>
  <type>session</type>
  <listen>unix:path=/tmp/run/bus</listen>
  <auth>EXTERNAL</auth>
  <servicedir>/tmp/services</servicedir>
  <policy context="default"><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/></policy>
</busconfig>
XML

start_x11() {
  export DISPLAY=:7 XDG_CURRENT_DESKTOP=XFCE GDK_BACKEND=x11
  # The server compiles its keymap into a file that is named after the display, which every sandbox shares.
  [ ! -d /var/lib/xkb ] || mount -t tmpfs tmpfs /var/lib/xkb
  Xvfb $DISPLAY -screen 0 1100x720x24 -nolisten tcp -noreset >>$log 2>&1 &
  await xprop -root
  "${manager[@]}" >>$log 2>&1 &
  await sh -c 'xprop -root _NET_SUPPORTING_WM_CHECK | grep -q "window id"'
}

start_wayland() {
  printf '%s\n' 'xwayland disable' 'output * resolution 1100x720' 'for_window [title="Running work"] floating enable' \
    'bar {' 'position top' 'height 32' '}' >/tmp/sway.conf
  # Sway refuses to run as root, so it is shown another user id.
  WLR_BACKENDS=headless WLR_RENDERER=pixman WLR_LIBINPUT_NO_DEVICES=1 \
    unshare --map-user=1000 --map-group=1000 sway --config /tmp/sway.conf >>$log 2>&1 &
  export WAYLAND_DISPLAY=wayland-1 XDG_CURRENT_DESKTOP=sway
  await test -S /tmp/run/wayland-1
}

export DBUS_SESSION_BUS_ADDRESS=unix:path=/tmp/run/bus NO_AT_BRIDGE=1 GIO_USE_VFS=local
dbus-daemon --config-file=/tmp/bus.conf >>$log 2>&1 &
await test -S /tmp/run/bus
variant='' manager=(xfwm4 --compositor=off --sm-client-disable) daemon=(dunst -config /tmp/dunstrc)
while [[ $1 = --* ]]; do
  case $1 in
    --no-tray | --wayland) variant=$1 ;;
    --mutter) manager=(env GSETTINGS_BACKEND=memory mutter --x11 --sm-disable) ;;
    --mako) daemon=(mako --default-timeout 1) ;;
    --no-daemon) daemon=() ;;
    *) echo "desktop.sh: no such option: $1" >&2 && exit 2 ;;
  esac
  shift
done
if [ "$variant" = --wayland ]; then start_wayland; else start_x11; fi
[ ${#daemon[@]} = 0 ] || "${daemon[@]}" >>$log 2>&1 &
if [ -z "$variant" ]; then
  xfce4-panel --disable-wm-check --sm-client-disable >>$log 2>&1 &
fi
[ "$variant" = --no-tray ] || await "${owner_of[@]}" string:org.kde.StatusNotifierWatcher
[ ${#daemon[@]} = 0 ] || await "${owner_of[@]}" string:org.freedesktop.Notifications
"$@"
