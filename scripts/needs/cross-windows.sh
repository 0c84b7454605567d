# MinGW, and a Wine prefix in $dir.
apt_install g++-mingw-w64-x86-64-win32 wine wine64
rust_target x86_64-pc-windows-gnu

make_prefix() {
  local library=$dir/drive_c/windows/system32/bcryptprimitives.dll
  # Without these two, Wine would offer to download them.
  WINEPREFIX=$dir WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml= wine wineboot --init 2>/dev/null
  WINEPREFIX=$dir wineserver --wait
  # Rust's standard library imports this function, which Wine 8 lacks.
  [[ -f $library ]] || x86_64-w64-mingw32-gcc -shared -x c - -o "$library" <<'C'
#include <windows.h>
#include <ntsecapi.h>
BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) { return RtlGenRandom(bytes, (ULONG)count); }
C
}
once make_prefix
