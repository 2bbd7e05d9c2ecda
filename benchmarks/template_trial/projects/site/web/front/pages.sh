[ -d pages ] || { echo "Run this from web/front." && exit 2; }
[ -f "pages/$2" ] || { echo "No such page. There are:" $(ls pages) && exit 1; }
mkdir -p ../../out
case "$1" in
check | build) cat ../../title.txt "pages/$2" >"../../out/$2.$1" && echo "$1 $2: ok" ;;
*) echo "usage: pages.sh check|build NAME" && exit 2 ;;
esac
