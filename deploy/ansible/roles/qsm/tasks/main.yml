# A running qsmd is never restarted: do that one member at a time, as docs/guides/upgrade.md describes.
- name: Check that the package is for this system
  ansible.builtin.assert:
    that: qsm_package.endswith(qsm_suffixes[ansible_facts.os_family] | default("/"))
    fail_msg: Debian and Ubuntu need the .deb, and RHEL and Rocky the .rpm. No other system has one.
    quiet: true

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ qsm_package }}"
    dest: /var/cache/qsm{{ qsm_suffixes[ansible_facts.os_family] }}
    mode: "0644"

- name: Install the .deb
  when: ansible_facts.os_family == "Debian"
  block:
    - name: Update the lists of packages
      ansible.builtin.apt:
        update_cache: true
        cache_valid_time: 3600

    - name: Install it with its libraries
      ansible.builtin.apt:
        deb: /var/cache/qsm.deb

- name: Install the .rpm
  when: ansible_facts.os_family == "RedHat"
  ansible.builtin.dnf:
    name: /var/cache/qsm.rpm
    disable_gpg_check: "{{ not qsm_package_is_signed | bool }}"

- name: Create the directory of settings
  ansible.builtin.file:
    path: /etc/qsm
    state: directory
    mode: "0700"

- name: Copy the keys
  ansible.builtin.copy:
    src: "{{ qsm_keys }}/{{ item }}"
    dest: /etc/qsm/{{ item }}
    mode: "0600"
  loop: [cluster.key, sa.key]
  diff: false

- name: Copy the API's certificate
  ansible.builtin.copy:
    src: "{{ qsm_certificates }}/{{ inventory_hostname_short }}/{{ item }}"
    dest: /etc/qsm/{{ item }}
    mode: "0600"
  loop: [api.crt, api.key]
  diff: false
  when: qsm_certificates is defined

- name: Write the settings
  ansible.builtin.template:
    src: qsmd.conf.j2
    dest: /etc/qsm/qsmd.conf
    mode: "0600"
    validate: qsmd --check --config %s

- name: Start the member
  ansible.builtin.systemd:
    name: qsmd
    enabled: true
    state: started
  when: qsm_start | bool

- name: Wait for a quorum
  ansible.builtin.command: qsmctl status --json
  register: qsm_status
  until: qsm_status.rc == 0 and (qsm_status.stdout | from_json).quorum
  retries: 30
  delay: 2
  changed_when: false
  when: qsm_start | bool
