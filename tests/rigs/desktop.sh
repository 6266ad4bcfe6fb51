#!/usr/bin/env bash
# Runs a command on a throwaway desktop: an X server, a session bus, a window manager, a tray host
# with its first icon at (16,16), and a notification daemon. Use it inside sandbox.sh, which ends them.
#
#   desktop.sh [--screen WIDTHxHEIGHT] [--no-tray | --wayland] [--mutter] [--mako | --no-daemon] COMMAND [ARG...]
#
# With --wayland, sway takes the place of the X server, the window manager and the panel. --mutter is
# GNOME's window manager in place of xfwm4, and --mako, on Wayland, takes the place of dunst.
set -euo pipefail
# shellcheck source=tests/rigs/common.sh
. /tmp/rigs/common.sh

screen=1100x720
if [ "$1" = --screen ]; then
  screen=$2
  shift 2
fi

settings=$HOME/.config/xfce4/xfconf/xfce-perchannel-xml
mkdir -p "$settings"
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

start_x11() {
  export XDG_CURRENT_DESKTOP=XFCE GDK_BACKEND=x11
  start_x_server "$screen"
  "${manager[@]}" >>$log 2>&1 &
  await sh -c 'xprop -root _NET_SUPPORTING_WM_CHECK | grep -q "window id"'
  # xfwm4 announces itself before it is at work, and gives no focus to a window that opens in between.
  [ "${manager[0]}" != xfwm4 ] || { await go_to_workspace 1 && await go_to_workspace 0; }
}

go_to_workspace() {
  xdotool set_desktop "$1" && [ "$(xdotool get_desktop)" = "$1" ]
}

start_wayland() {
  printf '%s\n' 'xwayland disable' "output * resolution $screen" 'for_window [title="Running work"] floating enable' \
    'bar {' 'position top' 'height 32' '}' >/tmp/sway.conf
  # Sway refuses to run as root, so it is shown another user id.
  WLR_BACKENDS=headless WLR_RENDERER=pixman WLR_LIBINPUT_NO_DEVICES=1 \
    unshare --map-user=1000 --map-group=1000 sway --config /tmp/sway.conf >>$log 2>&1 &
  export WAYLAND_DISPLAY=wayland-1 XDG_CURRENT_DESKTOP=sway
  await test -S /tmp/run/wayland-1
}

start_bus bus org.xfce.Xfconf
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
[ "$variant" = --no-tray ] || await on_the_bus org.kde.StatusNotifierWatcher
[ ${#daemon[@]} = 0 ] || await on_the_bus org.freedesktop.Notifications
"$@"
