#!/bin/sh
# Makes a certificate for the NATS servers, a password for each user and a token for the dashboard.
# usage: make-secrets.sh FOLDER [HOST...]   where HOST is a further name that NATS is reached by
set -eu
folder=${1:?usage: make-secrets.sh FOLDER [HOST...]}
shift
if [ -e "$folder" ]; then
  echo "$folder is there already; name a new folder" >&2
  exit 2
fi
mkdir -m 700 "$folder"
cd "$folder"

names=IP:127.0.0.1
for host in localhost nats nats-0 nats-1 nats-2 nats-0.nats nats-1.nats nats-2.nats "$@"; do
  names="$names,DNS:$host"
done
new_key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
openssl req -x509 $new_key -days 3650 -subj /CN=mendflow-ca -keyout ca.key -out ca.pem \
  -addext keyUsage=critical,keyCertSign 2>/dev/null
printf 'subjectAltName=%s\nextendedKeyUsage=serverAuth,clientAuth\nauthorityKeyIdentifier=keyid\n' \
  "$names" >server.ext
openssl req $new_key -subj /CN=nats -keyout server.key 2>/dev/null |
  openssl x509 -req -CA ca.pem -CAkey ca.key -set_serial 1 -days 825 -extfile server.ext \
    -out server.pem 2>/dev/null
rm server.ext
# The folder guards it here; a container that mounts it runs as another user.
chmod 644 server.key

# With a letter first, since NATS would read a password like 12k as a number.
for user in PLANNER EXECUTOR MONITOR DIAGNOSER REPAIRER OPTIMIZER OPERATOR CLIENT; do
  echo "${user}_PASSWORD=p$(openssl rand -hex 24)"
done >passwords.env
echo "MENDFLOW_TOKEN=$(openssl rand -hex 24)" >>passwords.env
