# A running qsmd is never restarted: do that one member at a time, as docs/upgrading.md describes.
- name: Copy the package
  ansible.builtin.copy:
    src: "{{ qsm_package }}"
    dest: /var/cache/qsm.deb
    mode: "0644"

- name: Install the package
  ansible.builtin.apt:
    deb: /var/cache/qsm.deb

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
