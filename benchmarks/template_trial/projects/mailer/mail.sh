[ "$MAIL_STAGE" = desk ] || { echo "MAIL_STAGE is not set. See README.md." && exit 2; }
[ -f "letters/$2" ] || { echo "No such letter. There are:" $(ls letters) && exit 1; }
mkdir -p out
case "$1" in
lint | render) cat "letters/$2" sender.txt >"out/$2.$1" && echo "$1 $2: ok" ;;
*) echo "usage: mail.sh lint|render NAME" && exit 2 ;;
esac
