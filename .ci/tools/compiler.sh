command -v g++ >/dev/null || apt_package g++
