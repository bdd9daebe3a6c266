grep -o '"target"' "$1/case.json" | wc -l >> calls
[ -z "$STOP" ] || [ $(wc -l < calls) -lt 4 ] || sleep 60
grep -q torch.erf "$1/case.json"
